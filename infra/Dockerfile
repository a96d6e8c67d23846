FROM python:3.14-slim
WORKDIR /app
COPY . .
RUN pip install --no-cache-dir --constraint constraints.txt '.[runtime]' \
    && pip install --no-cache-dir aws-opentelemetry-distro \
    && useradd --create-home agent
USER agent
# With this set, the SDK listens on every interface, as AgentCore requires.
ENV DOCKER_CONTAINER=1
EXPOSE 8080
CMD ["opentelemetry-instrument", "python", "-m", "eval_pipeline.dealer_search.runtime_app"]
