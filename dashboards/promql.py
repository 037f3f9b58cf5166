"""PromQL that counts a thing once, however many replicas report it."""

from dataclasses import dataclass, replace

CLUSTER = 'cluster=~"$cluster"'


@dataclass(frozen=True)
class Metric:
    """`labels` are those that tell its series apart within one replica.

    `of_watches` is for series whose namespace is a watch's scope. There an empty one covers whichever is picked.
    """

    name: str
    labels: str = ""
    matchers: tuple[str, ...] = ()
    of_watches: bool = False

    def where(self, matcher: str) -> "Metric":
        return replace(self, matchers=(*self.matchers, matcher))

    def selector(self) -> str:
        namespaces = "$namespace|" if self.of_watches else "$namespace"
        patterns = {"namespace": namespaces, "kind": "$kind", "statefulset": "$statefulset"}
        variables = [f'{label}=~"{pattern}"' for label, pattern in patterns.items() if label in self.labels.split()]
        return f"kubewhy_{self.name}{{{', '.join([CLUSTER, *variables, *self.matchers])}}}"

    def once(self, expression: str) -> str:
        return f"max by ({', '.join(['cluster', *self.labels.split()])}) ({expression})"

    def now(self) -> str:
        return self.once(self.selector())

    def growth(self, window: str, new_if: str = "") -> str:
        """A counter's rise. increase() would miss the first count of each series, so a new series starts from zero.

        kubewhy's counters survive restarts, which makes a plain difference enough. The earlier value is looked for
        over 15 minutes, so that a series does not seem new because no replica was up at that instant. `new_if` is a
        further condition, by cluster, for taking a series as new.
        """
        end = self.once(f"last_over_time({self.selector()}[{window}])")
        start = self.once(f"last_over_time({self.selector()}[15m] offset {window})")
        new = f"({end} and on (cluster) {new_if})" if new_if else end
        return f"clamp_min({end} - {start}, 0) or {new}"

    def range_growth(self) -> str:
        """The rise over the dashboard's time range, as the larger of two counts that can each run low.

        The difference between the range's ends misses a counter that was dropped as idle and began again. The sum of
        each minute's rise finds that, but lags a minute, and leaves out what happened during a long outage.
        """
        was_scraped = f"last_over_time(kubewhy_build_info{{{CLUSTER}}}[15m] offset 1m)"
        by_minute = f"sum_over_time(({self.growth('1m', new_if=was_scraped)})[$__range:1m])"
        return self.once(f'{self.growth("$__range")} or label_replace({by_minute}, "counted", "by minute", "", "")')

    def total(self, by: str = "") -> str:
        return summed(self.range_growth(), by)

    def per_step(self, by: str) -> str:
        return summed(self.growth("$__interval"), by)

    def quantile(self, fraction: float, by: str, window: str) -> str:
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
