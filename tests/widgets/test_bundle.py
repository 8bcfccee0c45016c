import json
import re

import pytest

from minigrad_widgets import bundle, page


def test_modules_come_once_and_after_their_imports():
    script = bundle.expression("explain/explain.js")
    defined = re.findall(r'^modules\["(.+?)"\] = ', script, re.MULTILINE)
    assert len(defined) == len(set(defined)) > 10
    for name in defined:
        assert script.index(f'modules["{name}"]') == script.index(f'modules["{name}"] = ')


def test_an_unknown_form_of_import_is_an_error(tmp_path, monkeypatch):
    (tmp_path / "view.js").write_text('import * as all from "./other.js";\n')
    monkeypatch.setattr(bundle, "FOLDER", tmp_path)
    monkeypatch.setattr(bundle, "THEME", "view.js")
    with pytest.raises(ValueError, match=r"view\.js: cannot bundle `import \* as all"):
        bundle.expression("view.js")


def test_no_script_turns_text_into_markup_or_ends_its_own_element():
    files = list(bundle.FOLDER.rglob("*.js"))
    assert files
    for file in files:
        source = file.read_text(encoding="utf-8")
        assert not re.search(r"innerHTML|outerHTML|insertAdjacentHTML|</script|<!--", source), file


def test_text_cannot_break_out_of_a_page():
    text = "</script><img src=x onerror=alert(1)><!--"
    html = page.document("graph/draw.js", {"text": text}, title=text, png=b"")
    assert html.count("<img") == 1 and html.count("</script>") == 2
    data = re.search(r'<script type="application/json".*?>(.*?)</script>', html)[1]
    assert json.loads(data) == {"text": text}
