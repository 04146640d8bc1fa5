"""Positions by average cost."""

from dataclasses import dataclass
from decimal import Decimal


@dataclass
class Position:
    quantity: Decimal = Decimal(0)
    """Negative when short."""
    average_cost: Decimal = Decimal(0)
    realised: Decimal = Decimal(0)

    def trade(self, quantity: Decimal, price: Decimal) -> Decimal:
        """Buy, or with a negative quantity sell. Returns the profit that this realises."""
        held, after = self.quantity, self.quantity + quantity
        profit = Decimal(0)
        if held * quantity >= 0:
            self.average_cost = (held * self.average_cost + quantity * price) / after
        else:
            closed = min(abs(held), abs(quantity)).copy_sign(held)
            profit = closed * (price - self.average_cost)
            if held * after < 0:
                self.average_cost = price
        self.quantity = after
        self.realised += profit
        return profit

    def unrealised(self, price: Decimal) -> Decimal:
        return self.quantity * (price - self.average_cost)
