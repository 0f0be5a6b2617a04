"""The objects that a program never released."""

from collections.abc import Iterable, Iterator

from clscope.device.api.memory import Memory
from clscope.device.api.svm import allocations_of
from clscope.device.objects import ApiObject
from clscope.device.sites import CallSite
from clscope.device.state import Device
from clscope.results.findings import Finding


def leaks(device: Device) -> Iterator[Finding]:
    """One finding for each place that made objects of one kind."""
    groups: dict[tuple[CallSite, str], list[ApiObject]] = {}
    for item in _unreleased(device):
        groups.setdefault((item.created_at, item.noun), []).append(item)
    for (site, noun), items in groups.items():
        size = sum(item.size for item in items if isinstance(item, Memory))
        references = sum(item.references for item in items)
        facts = ["created here"]
        if size:
            facts.append(f"{size} bytes in all")
        if references > len(items):
            facts.append(f"{references} references remain")
        yield Finding(
            kind="leak",
            kernel="",
            message=f"{noun} was never released",
            count=len(items),
            stack=site(),
            label="; ".join(facts),
            severity=device.reporter.severity,
            help="release it once for its creation, and once for each time that it is retained",
            details={"cause": items[0].kinds[0], "bytes": size},
        )


def _unreleased(device: Device) -> Iterable[ApiObject]:
    for item in device.objects.live.values():
        if item.references and item not in (
            device.platform_id,
            device.device_id,
            *device.typed_ids,
        ):
            yield item
        yield from allocations_of(item)
