from pcgen.io import as_cloud, made_by_pcgen, write_ply  # noqa: F401
from pcgen.io.checks import check_finite  # noqa: F401
