"""CatBoost's symmetric trees are ferns, so its models become ours."""

from edgeferns.train.catboost.importer import Import, import_catboost

__all__ = ["Import", "import_catboost"]
