"""Compiled kernels are cached on disk, and never outlive the code that they were compiled from."""

import subprocess
import sys

FILES = {
    "numbers.py": "FACTOR = 2\n",
    "inner.py": "from .numbers import FACTOR\n@subroutine\ndef scale(x): return FACTOR * x + 0\n",
    "middle.py": "from . import inner\n@subroutine\ndef helper(x): return inner.scale(x)\n",
    "outer.py": "from .middle import helper\n@kernel\ndef run(x): return helper(x)\n",
}


def test_an_edit_to_a_helper_in_another_file_is_compiled(tmp_path):
    package = tmp_path / "example"
    package.mkdir()
    for name, code in FILES.items():
        (package / name).write_text("from scpadgrn._solver.jit import kernel, subroutine\n" + code)

    def result_and_cache_hits():
        code = "from example.outer import run; print(run(10), len(run.stats.cache_hits))"
        return subprocess.check_output([sys.executable, "-B", "-c", code], cwd=tmp_path, text=True).split()

    assert result_and_cache_hits() == ["20", "0"]
    assert result_and_cache_hits() == ["20", "1"]
    for name, old, new, expected in ("inner.py", "+ 0", "+ 1", "21"), ("numbers.py", "= 2", "= 3", "31"):
        (package / name).write_text((package / name).read_text().replace(old, new))
        assert result_and_cache_hits() == [expected, "0"]
