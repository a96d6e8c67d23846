import pytest

from eval_pipeline.dealer_search.indexing import refresh_index
from eval_pipeline.dealer_search.inventory import refresh_inventory
from eval_pipeline.reading.yaml_files import read_yaml
from eval_pipeline.starters import write_starter
from eval_pipeline_tests.projects import Sandbox


def example_in(folder, **settings):
    write_starter(folder / "starter", "dealer-search")
    written = read_yaml(folder / "starter/eval.yaml").value
    return Sandbox(folder).configure(**written | {"cases": "starter/cases", "trials": 1} | settings)


def build_index(project):
    workspace = project.workspace
    inventory = refresh_inventory(workspace.project, workspace.config.inventory, workspace.store)
    return refresh_index(inventory, workspace.config.inventory, workspace.store)


@pytest.fixture(scope="session")
def example(tmp_path_factory):
    project = example_in(tmp_path_factory.mktemp("example"))
    build_index(project)
    return project
