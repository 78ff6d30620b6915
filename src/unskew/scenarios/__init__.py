"""What is measured and repaired for each use of a model. `choose_scenario` picks among them."""

from unskew.errors import InputError
from unskew.predictors.predictor import Predictor
from unskew.scenarios.classification import Classification
from unskew.scenarios.decision import Decisions
from unskew.scenarios.entities import Entities
from unskew.scenarios.generation import Generation
from unskew.scenarios.logged import Logged
from unskew.scenarios.pairs import Pairs
from unskew.scenarios.scenario import Scenario, UserData
from unskew.scenarios.search import Search

# The first that suits the model and the data is taken.
SCENARIOS: tuple[type[Scenario], ...] = (
    Search,
    Decisions,
    Entities,
    Logged,
    Classification,
    Generation,
    Pairs,
)


def choose_scenario(predictor: Predictor, data: UserData) -> Scenario:
    scenario = next(each for each in SCENARIOS if each.suits(predictor, data))
    if scenario is not Search and (data.texts.queries is not None or data.texts.top_k):
        raise InputError(
            "--queries and --top-k are for embedders and rerankers, and the task of this model is "
            f"{predictor.task_name}. Leave them out, or if it is a reranker add --task "
            "text-ranking."
        )
    return scenario(predictor, data)
