"""What the names of labels, splits, materials and files mean, however they are spelt."""

import re
import unicodedata

from fpad_sdk.datasets.sample import Split

# Pictures that `fpad score --overlay` wrote are never read as captures.
OVERLAY_SUFFIX = ".overlay.png"
_LIVE = ("live", "alive", "bonafide", "genuine", "real")
_SPOOF = ("spoof", "spoofs", "spoofed", "fake", "fakes", "attack", "attacks", "artefact", "artifact")
_LABELS = dict.fromkeys(_LIVE, True) | dict.fromkeys(_SPOOF, False)
_SPLITS: dict[str, Split] = {"train": "train", "training": "train", "test": "test", "testing": "test"}
_MATERIALS = {
    "bodydouble": "body-double",
    "ecoflex0050": "ecoflex",
    "gelatin": "gelatine",
    "liquidecoflex": "liquid-ecoflex",
    "playdoh": "playdoh",
    "playdough": "playdoh",
    "silgum": "silgum",
    "woodglue": "wood-glue",
}

_FINGER_WORD = r"(?:(?:left|right|l|r)[-_]?)?(?:thumb|index|middle|ring|little)(?:[-_]?(?:left|right))?"
# A finger by name or with a letter is unmistakable. A bare number is one only in the right company.
_MARKED_FINGER = rf"(?:{_FINGER_WORD}|(?:finger|f|l|r)\d{{1,2}})"
_NUMBERED_PERSON = r"(?:person|subject|subj|user|id|p|s|u)?\d{1,7}"
_ANYONE = rf"(?!(?:img|image|scan|capture|frame|sample|print|{'|'.join([*_LABELS, *_SPLITS])})_)[^_]+"
_DATE = r"(?:19|20)\d\d_\d\d_\d\d"
_FILE_NAMES = [
    re.compile(pattern)
    for pattern in (
        # LivDet 2013, Cagliari: 082.3TrrLidxBmk, with one person once written 0083.
        r"0*(?P<person>\d{3})[.\d]*t[a-z]*?(?P<finger>[lr](?:thb|idx|mdl|rng|ltl))(?:bmk|itd)",
        rf"(?!{_DATE}$)(?:.*_)??(?P<person>{_NUMBERED_PERSON})_(?P<finger>{_MARKED_FINGER}|0?\d|10)_\d{{1,3}}",
        rf"(?P<finger>{_MARKED_FINGER})_\d{{1,3}}",
        rf"(?P<person>{_ANYONE})_(?P<finger>{_MARKED_FINGER})_\d{{1,3}}",
        rf"(?!{_DATE}$)(?P<finger>(?:.*_)?(?:{_MARKED_FINGER}|[a-z]*\d{{1,3}}))_\d{{1,3}}",
        rf"(?P<finger>flat_{_FINGER_WORD})",
    )
]


def folded(name: str) -> str:
    """One spelling for all that read alike, whatever their case or the way that their accents are stored."""
    return unicodedata.normalize("NFKC", name).casefold()


def person_named(name: str) -> str:
    """The key by which two names are one person: case, accents' encoding, separators and leading zeros aside.

    Taking two people for one costs a little data, while taking one for two leaks them across a split.
    """
    words = re.findall(r"\d+|[^\d\s_-]+", folded(name))
    return "-".join(word.lstrip("0") or "0" for word in words) or name


def squash(name: str) -> str:
    """Folded, and without spaces, hyphens or underscores."""
    return re.sub(r"[\s_-]+", "", folded(name))


def label_named(name: str) -> bool | None:
    """True for bona fide, False for an attack, None if the whole name is no label."""
    return _LABELS.get(squash(name))


def split_named(name: str) -> Split | None:
    """The split that a name stands for, or None."""
    return _SPLITS.get(squash(name))


def material_named(name: str) -> str:
    """A material's one spelling: lower case with hyphens, and the usual materials' variants joined."""
    plain = re.sub(r"[\s_-]+", "-", folded(name).strip())
    return _MATERIALS.get(squash(name), plain)


def is_usual_material(name: str) -> bool:
    """Whether spoofs are commonly made of this."""
    return material_named(name) in {*_MATERIALS.values(), "latex", "silicone", "modasil", "glue"}


def person_and_finger(stem: str) -> tuple[str, str]:
    """What a file's name shows of the person and of the finger. Either may be empty."""
    for pattern in _FILE_NAMES:
        if match := pattern.fullmatch(stem.casefold()):
            return match.groupdict().get("person", ""), match["finger"]
    return "", ""


def finger_id(owner: str, finger: str) -> str:
    """A finger's name, made distinct from other people's fingers of that name."""
    return f"{owner}/{finger}" if owner and finger else finger
