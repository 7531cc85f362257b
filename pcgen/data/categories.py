"""Category names, and choosing among them."""

from collections.abc import Collection, Sequence

from pcgen.errors import PcgenError

SYNSETS = {
    "02691156": "airplane",
    "02747177": "trash_bin",
    "02773838": "bag",
    "02801938": "basket",
    "02808440": "bathtub",
    "02818832": "bed",
    "02828884": "bench",
    "02843684": "birdhouse",
    "02871439": "bookshelf",
    "02876657": "bottle",
    "02880940": "bowl",
    "02924116": "bus",
    "02933112": "cabinet",
    "02942699": "camera",
    "02946921": "can",
    "02954340": "cap",
    "02958343": "car",
    "02992529": "cellphone",
    "03001627": "chair",
    "03046257": "clock",
    "03085013": "keyboard",
    "03207941": "dishwasher",
    "03211117": "display",
    "03261776": "earphone",
    "03325088": "faucet",
    "03337140": "file_cabinet",
    "03467517": "guitar",
    "03513137": "helmet",
    "03593526": "jar",
    "03624134": "knife",
    "03636649": "lamp",
    "03642806": "laptop",
    "03691459": "loudspeaker",
    "03710193": "mailbox",
    "03759954": "microphone",
    "03761084": "microwave",
    "03790512": "motorbike",
    "03797390": "mug",
    "03928116": "piano",
    "03938244": "pillow",
    "03948459": "pistol",
    "03991062": "flowerpot",
    "04004475": "printer",
    "04074963": "remote",
    "04090263": "rifle",
    "04099429": "rocket",
    "04225987": "skateboard",
    "04256520": "sofa",
    "04330267": "stove",
    "04379243": "table",
    "04401088": "telephone",
    "04460130": "tower",
    "04468005": "train",
    "04530566": "watercraft",
    "04554684": "washer",
}
MODELNET40 = (
    *("airplane", "bathtub", "bed", "bench", "bookshelf", "bottle", "bowl", "car", "chair", "cone", "cup"),
    *("curtain", "desk", "door", "dresser", "flower_pot", "glass_box", "guitar", "keyboard", "lamp"),
    *("laptop", "mantel", "monitor", "night_stand", "person", "piano", "plant", "radio", "range_hood"),
    *("sink", "sofa", "stairs", "stool", "table", "tent", "toilet", "tv_stand", "vase", "wardrobe", "xbox"),
)


class MissingCategories(PcgenError):
    """Its first line says which are missing, and its second what to do."""


def category_of(synset: str) -> str:
    return SYNSETS.get(synset, synset)


def wanted_categories(wanted: str | Sequence[str]) -> list[str] | None:
    """Lower-case names from a list, or a comma-separated string, of names or synset ids. None is all."""
    names = [name.strip().lower() for name in (wanted.split(",") if isinstance(wanted, str) else wanted)]
    return None if names == ["all"] else sorted({category_of(name) for name in names if name})


def choose_categories(wanted: str | Sequence[str], present: Collection[str], source: object) -> list[str]:
    names = wanted_categories(wanted)
    if names is None:
        return sorted(present)
    known = {name: category_of(name.lower()) for name in present}
    missing = [name for name in names if name not in known.values()]
    if missing or not names:
        raise MissingCategories(
            f"{source} has no {', '.join(missing) or 'such class'}. It has: {', '.join(sorted(present))}.\n"
            "Choose among these with --data.categories A,B, or take what is there with --data.categories all."
        )
    return sorted(name for name in present if known[name] in names)
