"""OpenAI, and the servers that imitate it."""

import logging

from openai import AsyncOpenAI
from strands.models import Model

from eval_pipeline.config.models import ModelConfig
from eval_pipeline.models.client_settings import client_settings, sampling
from eval_pipeline.models.openai_chat import ChatModel
from eval_pipeline.models.openai_schemas import SchemaModel

IS_ASYNC = True
# It warns of each throttled request, which the pacer expects.
logging.getLogger("strands.models.openai").setLevel(logging.ERROR)


def build(config: ModelConfig, converses: bool) -> Model:
    params = sampling(config) | {"max_tokens" if config.self_hosted else "max_completion_tokens": config.max_tokens}
    client = AsyncOpenAI(**client_settings(config, "OPENAI_API_KEY"))
    model = (ChatModel if converses else SchemaModel)(client=client, model_id=config.model, params=params)
    model.self_hosted = config.self_hosted
    return model
