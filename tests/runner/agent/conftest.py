import pytest

from tests.support.calculator import calculator
from tests.support.model import ScriptedModel
from tests.support.scene import Scene


@pytest.fixture
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture
def scene(repository, operator, model):
    def make(settings="", files=None, operator_settings=None, **request):
        configured = operator.model_copy(update={"model_url": model.url, **(operator_settings or {})})
        return Scene(repository(calculator(settings) | (files or {})), configured, model, **request)

    return make
