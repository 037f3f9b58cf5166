"""PromQL that counts a thing once, however many replicas report it."""

from dataclasses import dataclass, replace

CLUSTER = 'cluster=~"$cluster"'
FILTERED_BY_VARIABLE = ("namespace", "kind", "statefulset")


@dataclass(frozen=True)
class Metric:
    """`labels` are those that tell its series apart within one replica."""

    name: str
    labels: str = ""
    matchers: tuple[str, ...] = ()

    def where(self, matcher: str) -> "Metric":
        return replace(self, matchers=(*self.matchers, matcher))

    def selector(self) -> str:
        variables = [f'{label}=~"${label}"' for label in FILTERED_BY_VARIABLE if label in self.labels.split()]
        return f"kubewhy_{self.name}{{{', '.join([CLUSTER, *variables, *self.matchers])}}}"

    def once(self, expression: str) -> str:
        return f"max by ({', '.join(['cluster', *self.labels.split()])}) ({expression})"

    def now(self) -> str:
        return self.once(self.selector())

    def growth(self, window: str) -> str:
        """A counter's rise. increase() would miss the first count of each series, so a new series starts from zero.

        kubewhy's counters survive restarts, which makes a plain difference enough. The earlier value is looked for
        over 15 minutes, so that a series does not seem new because no replica was up at that instant.
        """
        end = self.once(f"last_over_time({self.selector()}[{window}])")
        start = self.once(f"last_over_time({self.selector()}[15m] offset {window})")
        return f"clamp_min({end} - {start}, 0) or {end}"

    def total(self, by: str = "") -> str:
        """Over the dashboard's time range."""
        return summed(self.growth("$__range"), by)

    def per_step(self, by: str) -> str:
        return summed(self.growth("$__interval"), by)

    def quantile(self, fraction: float, by: str, window: str = "$__range") -> str:
        buckets = replace(self, name=f"{self.name}_bucket", labels=f"{self.labels} le")
        # The comparison drops the NaN of a window with no observations.
        return f"histogram_quantile({fraction}, {summed(buckets.growth(window), f'le, {by}')}) >= 0"


def summed(expression: str, by: str = "") -> str:
    return f"sum by ({by}) ({expression})" if by else f"sum({expression})"


def or_zero(expression: str) -> str:
    """Zero only while kubewhy is scraped: without it, "No data" is the truth."""
    return f"{expression} or 0 * max(kubewhy_build_info{{{CLUSTER}}})"


def of_each_replica(expression: str) -> str:
    """For metrics that other programs export too."""
    return f"max by (cluster, instance) ({expression} and on (cluster, job, instance) kubewhy_build_info{{{CLUSTER}}})"
