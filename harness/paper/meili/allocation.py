"""Where the apps go: by the controller's own decisions, or by whole instances as the baselines."""

from collections.abc import Collection, Sequence

from nictune.harness.paper.meili.rack import Places, Rack, instances
from nictune.harness.pool.decisions import card_of, decide, pipeline_of
from nictune.harness.pool.state import AppState, Place, PoolState, Settings
from nictune.models.pool.problem import ShortageError, Use, add_use, fits
from nictune.models.pool.sizing import demand_for


class Pool:
    """With the paper's heuristic alone, which has no time limit to make it vary."""

    def __init__(self, rack: Rack, up: Collection[int], **settings: object):
        self.rack, self.up = rack, set(up)
        self.state = PoolState(
            testbed=rack.testbed.name,
            source="simulated",
            settings=Settings.model_validate({"sizing": "paper", **settings}),
            cards=rack.cards,
            nodes=[],
        )

    def place(self, name: str, gbps: float, avoided: Collection[int] = ()) -> Places:
        """Submits it, or scales it."""
        new = AppState(
            name=name,
            seed=0,
            is_own=False,
            task={},
            target_gbps=gbps,
            profile=self.rack.profile(name),
        )
        app = self.state.apps.setdefault(name, new)
        up = self.up - set(avoided)
        app.placed_gbps, app.places = gbps, decide(self.state, app, gbps, up, 0).places
        return app.places


def by_instances(
    rack: Rack, cards: int, apps: Sequence[str], gbps: float, dedicates: bool
) -> dict[str, Places]:
    """Each instance has a core for every stage, on one card. Cards without engines fill first."""
    own, uses = [card_of(card, 1) for card in rack.cards[:cards]], [Use() for _ in range(cards)]
    order, owners, placed = sorted(range(cards), key=lambda n: len(own[n].engines)), {}, {}
    for app in apps:
        pipeline = pipeline_of(app, rack.profile(app), 1)
        count = max(demand_for(pipeline, gbps, own).replicas)
        firsts: list[Place] = []
        for card in (n for n in order if not dedicates or n not in owners):
            while len(firsts) < count:
                tried = [Use(one.cores, one.link, dict(one.engines)) for one in uses]
                add_use(tried, own, pipeline, gbps / count, [{card: 1}] * len(pipeline.stages))
                if not fits(own[card], tried[card]):
                    break
                firsts.append((card, uses[card].cores + 1))
                uses, owners[card] = tried, app
        if len(firsts) < count:
            raise ShortageError("cards")
        placed[app] = instances(app, firsts)
    return placed
