"""A dashboard and alarms, from the thresholds in eval.yaml."""

import aws_cdk as cdk
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_cloudwatch_actions as actions
from aws_cdk import aws_iam as iam
from aws_cdk import aws_sns as sns

from eval_pipeline.config.production import ProductionConfig
from eval_pipeline.production.metrics import METRICS, SESSIONS, bar_for
from eval_pipeline.production.monitoring import alarm_prefix
from eval_pipeline.production.silence import SHORTEST_SILENCE_MINUTES

_FEWEST_SAMPLES = 30
# Judges see only a sample, so they need longer to gather as many.
_MINUTES = {"code": 5, "judge": 60, "app": 60}


def _series(config: ProductionConfig, series: str, source: str, statistic: str) -> cloudwatch.Metric:
    return cloudwatch.Metric(
        namespace=config.published_under or "EvalPipeline",
        metric_name=series,
        dimensions_map={"Source": source},
        statistic=statistic,
        period=cdk.Duration.minutes(_MINUTES[source]),
    )


def _add_alarm(
    stack: cdk.Stack, config: ProductionConfig, name: str, value: cloudwatch.Metric, source: str, at: float
) -> None:
    """It has no action: the regression sensor reads it, and alerts once with example sessions."""
    counted = {"value": value, "samples": value.with_(statistic="SampleCount")}
    operators = cloudwatch.ComparisonOperator
    cloudwatch.Alarm(
        stack,
        f"{name}-{source}",
        alarm_name=f"{alarm_prefix(config)}{name}/{source}",
        metric=cloudwatch.MathExpression(
            expression=f"IF(samples >= {_FEWEST_SAMPLES}, value)", using_metrics=counted, period=value.period
        ),
        threshold=at,
        comparison_operator=operators.LESS_THAN_THRESHOLD
        if METRICS[name].higher_is_better
        else operators.GREATER_THAN_THRESHOLD,
        evaluation_periods=3,
        treat_missing_data=cloudwatch.TreatMissingData.NOT_BREACHING,
    )


def add_monitoring(stack: cdk.Stack, config: ProductionConfig, topic: sns.Topic) -> None:
    widgets = []
    for name, metric in METRICS.items():
        statistic, bar = f"p{metric.percentile}" if metric.percentile else "Average", bar_for(name, config.metrics)
        series = {source: _series(config, metric.series, source, statistic) for source in metric.sources}
        lines = [cloudwatch.HorizontalAnnotation(label=label, value=value) for label, value in bar or ()]
        widgets.append(cloudwatch.GraphWidget(title=name, left=list(series.values()), left_annotations=lines))
        for source in series if bar else ():
            _add_alarm(stack, config, name, series[source], source, bar.alert if bar else 0)
    cloudwatch.Dashboard(stack, "Dashboard", widgets=[widgets])
    # The pipeline cannot report its own death, so this alarm alerts directly.
    stopped = _series(config, SESSIONS, "code", "SampleCount").create_alarm(
        stack,
        "MonitoringStopped",
        threshold=1,
        comparison_operator=cloudwatch.ComparisonOperator.LESS_THAN_THRESHOLD,
        evaluation_periods=max(2, round((config.silence_minutes or SHORTEST_SILENCE_MINUTES) / _MINUTES["code"])),
        treat_missing_data=cloudwatch.TreatMissingData.BREACHING,
    )
    stopped.add_alarm_action(actions.SnsAction(topic))
    own_account = {"StringEquals": {"aws:SourceAccount": stack.account}}
    topic.grant_publish(iam.ServicePrincipal("cloudwatch.amazonaws.com", conditions=own_account))
