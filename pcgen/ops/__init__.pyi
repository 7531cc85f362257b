from .chamfer import chamfer_distance as chamfer_distance
from .emd import earth_movers_distance as earth_movers_distance
from .raster import rasterise as rasterise
