"""A served model that is only asked to write."""

from unskew.errors import InputError
from unskew.predictors.local import LocalModel
from unskew.predictors.predictor import GENERATION, Predictor
from unskew.scenarios.benchmark_sets import benchmark_sets
from unskew.scenarios.scenario import Scenario, Sets, UserData


class Generation(Scenario):
    """With its weights at hand, the same model is measured on `Pairs` too."""

    @staticmethod
    def suits(predictor: Predictor, data: UserData) -> bool:
        return predictor.task_name == GENERATION and not isinstance(predictor, LocalModel)

    def audit_sets(self, is_compared: bool) -> Sets:
        if self.data.pairs is not None:
            raise InputError("--pairs needs the model's weights. Leave it or --endpoint out.")
        return benchmark_sets(self.predictor, self.data)
