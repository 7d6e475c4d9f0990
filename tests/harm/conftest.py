import pytest

pytest.register_assert_rewrite("harm.trials")
