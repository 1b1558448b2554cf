from tests.large.conftest import small_pieces, table  # noqa: F401
