from file_fixtures import cli, convert, folder, read, sample  # noqa: F401
