import random

import pytest


@pytest.fixture
def rng(request):
    return random.Random(f"{request.node.name} {request.param}")
