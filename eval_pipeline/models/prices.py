"""List prices, from the table that genai-prices ships. It is never asked to fetch a newer one."""

import re
from functools import lru_cache

from eval_pipeline.config.models import ModelConfig, Price

_ON_BEDROCK = re.compile(r"([a-z-]+\.)?(anthropic|amazon|meta|mistral|cohere|deepseek|openai|qwen|ai21|writer)\.")
# An open model's price depends on who hosts it, so only these are known by the name alone.
_SOLE_SELLERS = ("anthropic", "openai", "google")


@lru_cache(maxsize=256)
def list_price(model_id: str) -> Price | None:
    """The base rate, where a long prompt costs more."""
    if not re.search(r"\d", name := model_id.rpartition("/")[2]):
        return None
    from genai_prices import Usage, calc_price

    try:
        found = calc_price(Usage(), name, provider_id="aws" if _ON_BEDROCK.match(name) else None)
    except LookupError:
        return None
    rates = {kind: getattr(found.model_price, f"{kind}_mtok", None) for kind in Price.model_fields}
    known = {kind: float(getattr(rate, "base", rate)) for kind, rate in rates.items() if rate is not None}
    is_sure = found.provider.id == "aws" or (found.provider.id in _SOLE_SELLERS and not re.match("gemma|gpt-oss", name))
    return Price(**known) if is_sure and {"input", "output"} <= known.keys() else None


def price_of(config: ModelConfig) -> Price | None:
    return config.price or list_price(config.model)
