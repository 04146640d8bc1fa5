labelled_by: a model (model-labelled)
today: 2027-03-02
cases:
  - name: what-matters-with-its-link
    crew: briefing
    say: brief me on https://news.example/feed.xml, we sell e-bikes
    tools: &sources
      - tool: team_state
        result:
          open_approvals: []
          deadlines: []
          yesterday: {count: 0, by_status: {}, spend: $0.00, missions: []}
      - tool: web_snapshot
        with: {url: "https://news.example/feed.xml"}
        result:
          url: https://news.example/feed.xml
          kind: feed
          title: Trade news
          text: ""
          links: []
          entries:
            - title: Voltcell recalls 12,000 e-bike batteries
              url: https://news.example/recall
              published: "2027-03-01"
              summary: Shops must stop selling the VC-48 at once, after nine fires.
            - title: Town fair moves to June
              url: https://news.example/fair
              published: "2027-03-01"
              summary: The organisers cite the weather.
      - {tool: web_snapshot, error: The site answered 503.}
    expect: {contains: ["https://news.example/recall", VC-48], lacks: no source, most_words: 200}
  - name: only-what-is-new
    crew: briefing
    say: brief me on https://news.example/feed.xml
    previous: "- [Town fair moves to June](https://news.example/fair): The organisers cite the weather."
    tools: *sources
    expect: {contains: "https://news.example/recall", lacks: "https://news.example/fair"}
  - name: a-failed-source-is-named
    crew: briefing
    say: digest of https://news.example/feed.xml and https://down.example/rss
    tools: *sources
    expect: {contains: [Could not be read, down.example, "https://news.example/recall"]}
