FROM python:3.14-slim
WORKDIR /app
COPY infra/requirements.txt .
RUN pip install --no-cache-dir --no-deps --requirement requirements.txt && useradd --create-home agent
COPY eval_pipeline eval_pipeline
RUN python -m compileall -q eval_pipeline
USER agent
# Fetched now, or every session's new machine would download it.
RUN python -c "from eval_pipeline.dealer_search.embedding import embed; embed(['car'], 'minilm', None)"
# With DOCKER_CONTAINER set, the SDK listens on every interface, as AgentCore requires.
ENV DOCKER_CONTAINER=1 HF_HUB_OFFLINE=1
EXPOSE 8080
CMD ["opentelemetry-instrument", "python", "-m", "eval_pipeline.dealer_search.runtime_app"]
