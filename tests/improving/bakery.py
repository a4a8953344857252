"""A small agent, and edits of it."""

import hashlib

from backbone.records import now
from backbone.records.versions import DocumentEdit

SETTINGS = """\
name = "Corner Bakery"
numbers = ["100"]

# When the ovens are on.
[business]
hours = { mon-fri = "08:00-18:00" }   # since the spring

[business.places.Harbour]
address = "2 Quay Street"

[tools]
enabled = ["take_message", "book_slot"]
"""
DELIVERY = "We deliver within five miles for 4 dollars."
FAQ = f"""id,question,answer
delivery,Do you deliver?,{DELIVERY}
delivery,Can you bring my order to my house?,
delivery,How much is delivery?,
cards,Do you take credit cards?,We take all major cards.
cards,Can I pay by card?,
cards,Is it cash only?,
"""
PRICES = """# Cake prices

| Cake | Small | Large |
|---|---|---|
| Carrot cake | $18 | $30 |
| Cheesecake | $22 | $38 |
"""
PARKING = "You can park behind the bakery, free of charge."
ABOUT_PARKING = (
    "Where can I park my car?",
    "Do you have a parking lot?",
    "Is there any parking nearby?",
    "Is there a space outside for my car?",
    "Do you offer customer parking?",
)


def write_bakery(folder, settings=SETTINGS, prices=PRICES):
    (folder / "knowledge").mkdir(parents=True, exist_ok=True)
    (folder / "agent.toml").write_text(settings)
    (folder / "knowledge/faq.csv").write_text(FAQ)
    if prices:
        (folder / "knowledge/prices.md").write_text(prices)
    return folder


def cached(cache, name, text, base=""):
    data = text.encode()
    digest = hashlib.sha256(data).hexdigest()
    document = DocumentEdit(name=name, digest=digest, size=len(data), uploaded_at=now(), base=base)
    cache.put(document, [data])
    return document
