"""The `market_data` section of config.yaml."""

from typing import Literal

from pydantic import Field

from core.contracts.section import Section

DateOrder = Literal["day_first", "month_first", "year_first"]
DecimalMark = Literal["point", "comma"]


class PriceFormat(Section):
    date_order: DateOrder | None = Field(
        None, description="How to read a date such as 01/02/2027 when the file leaves it open."
    )
    decimal_mark: DecimalMark | None = Field(
        None, description="How to read a price such as 1,234 when the file leaves it open."
    )
    close_column: str | None = Field(
        None, description="The heading of the closing price, when it is not a usual one."
    )


class MarketSettings(PriceFormat):
    folder: str = Field(
        "prices",
        min_length=1,
        description="Where the SYMBOL.csv files are. A relative path starts at the home folder.",
    )
    symbols: dict[str, PriceFormat] = Field(
        default_factory=dict,
        description="`date_order`, `decimal_mark` and `close_column` for single symbols.",
    )
    tiingo_url: str = Field(
        "https://api.tiingo.com",
        pattern=r"^https?://[^\s/]+(/\S*)?$",
        description="Asked for a symbol that has no file, when `TIINGO_API_KEY` is set.",
    )

    def format_of(self, symbol: str) -> PriceFormat:
        own = next((f for s, f in self.symbols.items() if s.upper() == symbol), PriceFormat())
        return PriceFormat(
            date_order=own.date_order or self.date_order,
            decimal_mark=own.decimal_mark or self.decimal_mark,
            close_column=own.close_column or self.close_column,
        )
