"""`browser_qa_audit`: a crawl of one site in a real browser, and the bugs that it shows."""
