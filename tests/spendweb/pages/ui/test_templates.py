from pathlib import Path

TEMPLATES = Path(__file__).parents[4] / "templates"


def test_no_line_of_a_template_is_too_long_to_read():
    """djLint formats tags, but does not wrap text."""
    lines = [(path, line) for path in TEMPLATES.rglob("*.html") for line in path.read_text().splitlines()]
    assert lines
    assert sorted({str(path.relative_to(TEMPLATES)) for path, line in lines if len(line) > 120}) == []
