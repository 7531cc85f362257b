"""A store's views, as a user's pictures."""

import numpy as np
from PIL import Image


def pasted(view, ground=None, size=None, corner=(0, 0)):
    """In RGBA, on a ground of one shade, one colour or an array, or on a transparent one."""
    picture = Image.frombytes("RGBa", view.shape[1::-1], view[..., [0, 0, 0, 1]].tobytes()).convert("RGBA")
    canvas = Image.new("RGBA", size or picture.size)
    canvas.paste(picture, corner)
    if ground is None:
        return canvas
    behind = np.broadcast_to(ground, (canvas.height, canvas.width, 3)).astype(np.uint8)
    return Image.alpha_composite(Image.fromarray(behind).convert("RGBA"), canvas)
