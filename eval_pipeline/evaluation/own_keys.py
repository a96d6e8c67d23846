"""The expectation keys that a project's graders add to those of every case."""

from functools import cache

from eval_pipeline.config.project import Project
from eval_pipeline.reading.validation import OwnKeys


def own_keys_of(project: Project) -> OwnKeys:
    @cache
    def find() -> list[str]:
        from eval_pipeline.grading.catalogue import Catalogue

        return Catalogue(project.config.rules, None, project.folder).keys_read()

    return find
