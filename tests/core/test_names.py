import ast
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_no_two_classes_share_a_name():
    files = [path for folder in ("fpad_sdk", "plugins", "adapters") for path in (ROOT / folder).rglob("*.py")]
    nodes = (node for path in files for node in ast.parse(path.read_text("utf-8")).body)
    counts = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    assert counts["PadEngine"] == 1
    assert [name for name, count in counts.items() if count > 1] == []
