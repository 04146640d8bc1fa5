from crews.tools.audit.findings import Fault, Occurrence, merge


def occurrence(url, *, identity="", evidence="<a>", viewport="desktop"):
    fault = Fault(
        rule="rule", severity="low", summary="Wrong", evidence=evidence, steps=(), identity=identity
    )
    return Occurrence(fault=fault, url=url, viewport=viewport, screenshot="")


def test_a_fault_that_every_page_shares_is_one_finding():
    (finding,) = merge(occurrence(url, identity="footer") for url in ("/", "/a", "/b"))
    assert (finding["url"], finding["also_on"]) == ("/", ["/a", "/b"])


def test_a_fault_of_a_page_itself_is_a_finding_for_each_page():
    findings = merge([occurrence("/"), occurrence("/", viewport="phone"), occurrence("/a")])
    assert [(finding["url"], finding["viewports"]) for finding in findings] == [
        ("/", ["desktop", "phone"]),
        ("/a", ["desktop"]),
    ]


def test_many_like_faults_on_a_page_are_one_finding_with_a_count():
    (finding,) = merge(occurrence("/", identity=str(n), evidence=str(n)) for n in range(30))
    assert finding["evidence"].splitlines() == [*"01234567", "And 22 more."]
