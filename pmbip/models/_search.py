"""A model's parameters as those of the estimator that holds it."""

from typing import Any, Self

from sklearn.base import BaseEstimator

from ._model import LatentTypeModel, resolve_model

_PREFIX = "model__"


class ModelHolder(BaseEstimator):  # type: ignore[misc]
    """Makes ``model__name`` a parameter. Models are immutable, so setting one replaces the model."""

    model: LatentTypeModel | None

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """As in scikit-learn. With `deep`, a model's parameters are ``model__name``."""
        params: dict[str, Any] = super().get_params(deep)
        if deep and isinstance(self.model, LatentTypeModel):
            params |= {_PREFIX + name: value for name, value in _settings(self.model).items()}
        return params

    def set_params(self, **params: Any) -> Self:
        """As in scikit-learn. ``model__name`` goes to ``replace`` of the model, or of the default one."""
        model = params.get("model", self.model)
        nested = [key for key in params if key.startswith(_PREFIX)]
        if nested and not hasattr(model, "fit"):
            model = resolve_model(model)
            given = {key.removeprefix(_PREFIX): params.pop(key) for key in nested}
            current = _settings(model)
            # What get_params gave changes nothing, also in a learnt model, which refuses new priors.
            changed = {
                name: value
                for name, value in given.items()
                if name not in current or repr(value) != repr(current[name])
            }
            params["model"] = model.replace(**changed)
        super().set_params(**params)
        return self


def _settings(model: LatentTypeModel) -> dict[str, Any]:
    return {**model.parameters, "preparation": model.preparation, "filter": model.filter}
