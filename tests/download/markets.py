"""Invented markets with their whole lives, which the mock serves as each venue would at a given time."""

import random
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import NamedTuple

HOUR, DAY = 3600, 86_400
START = int(datetime(2026, 3, 1, tzinfo=UTC).timestamp())
#: By `MIDDLE` some games are settled, one is open and one is not yet listed. By `END` all but the last are settled.
MIDDLE, END = START + 9 * DAY + 1234, START + 13 * DAY + 77


class Trade(NamedTuple):
    id: str
    time: int
    cents: int
    size: int
    is_yes: bool


@dataclass
class Contract:
    game: int
    side: int
    opens: int
    kickoff: int
    closes: int
    pays: bool
    trades: list

    def traded(self, now):
        return [trade for trade in self.trades if trade.time <= now]


def invent(n_games=5, first=START):
    """Each game has two contracts. Trades come in runs that share a second, which pages may divide."""
    rng, games = random.Random(0), []
    for game in range(n_games):
        opens = first + game * (2 * DAY + 13 * HOUR)
        kickoff, winner = opens + 3 * DAY, rng.randrange(2)
        games.append([Contract(game, s, opens, kickoff, kickoff + 2 * HOUR + 600, s == winner, []) for s in (0, 1)])
        for contract in games[-1]:
            cents, moments = 50, [*rng.sample(range(opens + 1, kickoff), 12), kickoff + HOUR, contract.closes - 1]
            for time in sorted(moments):
                for _ in range(rng.randint(1, 3)):
                    cents = cents + rng.randint(-2, 2) if time < kickoff else 97 if contract.pays else 3
                    name = f"t{game}x{contract.side}x{len(contract.trades)}"
                    contract.trades.append(Trade(name, time, cents, rng.randint(1, 90), rng.random() < 0.5))
    return games


def iso(time):
    return datetime.fromtimestamp(time, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
