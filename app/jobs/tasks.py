"""Small jobs that only the window needs. It imports this file for their results, so the work is imported late."""

from dataclasses import dataclass, field

from ...model.statistics import WeightStatistics
from ...runtime.results import ProviderStatus
from ...workflows.request import Request


@dataclass
class Machine:
    statuses: list[ProviderStatus] = field(default_factory=list)
    default: str = ""


def survey_machine() -> Machine:
    from ...runtime.availability import default_provider, list_providers

    statuses = list_providers()
    return Machine(statuses, default_provider(statuses))


def describe_weight(request: Request, tensor: str) -> WeightStatistics:
    from ...model.reader import read_model
    from ...model.weights import weight_statistics

    return weight_statistics(read_model(request.model), tensor)
