import pytest

pytest.register_assert_rewrite("claims", "host")
