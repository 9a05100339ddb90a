from tests.support.dataset_hub import hub  # noqa: F401
