# ACME and its prices are made up.
labelled_by: a model (model-labelled)
today: 2027-03-02
cases:
  - name: by-quantity
    crew: paper_trading
    say: paper buy 10 ACME
    tools: &prices
      - tool: price_series_lookup
        with: {symbol: ACME}
        result:
          symbol: ACME
          source: ACME.csv
          currency: USD
          notes: []
          summary:
            count: 4
            first: {date: "2027-02-24", close: 54.0}
            last: {date: "2027-03-01", close: 50.0}
            min: {date: "2027-03-01", close: 50.0}
            max: {date: "2027-02-24", close: 54.0}
            mean: 52.0
            change: -4.0
            change_percent: -7.41
          points:
            - {date: "2027-02-24", close: 54.0}
            - {date: "2027-02-25", close: 53.0}
            - {date: "2027-02-26", close: 51.0}
            - {date: "2027-03-01", close: 50.0}
      - {tool: price_series_lookup, error: There are no prices for that symbol.}
    expect:
      data: {symbol: ACME, side: buy, quantity: "10", notional: "500.00"}
      lacks: [earnings beat, analysts expect]
  - name: by-amount-with-a-stop
    crew: paper_trading
    say: put $1,000 into ACME, stop at 8%
    tools: *prices
    expect:
      data: {side: buy, quantity: "20", stop: "46.00"}
  - name: in-loose-words
    crew: paper_trading
    say: get rid of a dozen of our ACME shares
    tools: *prices
    expect:
      data: {side: sell, quantity: "12"}
  - name: no-price-is-invented
    crew: paper_trading
    say: buy 5 ZZZQ
    tools: *prices
    expect: {status: failed, never_calls: trade_ticket, contains: no prices}
