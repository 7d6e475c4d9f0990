import sys
from pathlib import Path

import pytest

sys.path[:0] = [str(Path(__file__).parents[1] / folder) for folder in ("hosts", "outside")]
pytest.register_assert_rewrite("claims", "host")
