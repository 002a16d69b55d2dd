import pytest

from tests.commands import DATASETS, succeed


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Fits a table of datasets/ once, and gives the path of the model file."""
    folder, paths = tmp_path_factory.mktemp("models"), {}

    def model_file(table, *options):
        if (table, options) not in paths:
            paths[table, options] = folder / f"{len(paths)}.json"
            succeed("fit", DATASETS / f"{table}.csv", "--cv", 0, *options, "-o", paths[table, options])
        return paths[table, options]

    return model_file
