"""Memory, knowledge, rules, tools and facts against labelled answers."""

import re
from collections import defaultdict
from statistics import fmean

from benchmarks.quality.counting import SLACK, percent, size

RECALL_BUDGETS = (500, 1000)
QUOTED_SHARE = 0.8


def shingles(text):
    words = re.findall(r"\w+", text.lower())
    return {tuple(words[at : at + 3]) for at in range(len(words) - 2)}


def share_quoted(evidence, recalled):
    present = shingles(recalled)
    wanted = ((turn, shingles(turn)) for turn in evidence)
    return fmean(len(own & present) >= QUOTED_SHARE * len(own) if own else turn in recalled for turn, own in wanted)


def memory(name, users, load):
    outcomes = defaultdict(list)
    for user in users:
        recall = load(user["sessions"], user["asked_at"])
        for question in user["questions"]:
            for budget in RECALL_BUDGETS:
                text = recall(question["text"], budget)
                fits = size(text) <= SLACK * budget
                outcomes[f"recall in {budget}"].append(share_quoted(question["evidence"], text) if fits else 0)
        for message in user.get("off_topic", ()):
            outcomes["silent"].append(not recall(message, max(RECALL_BUDGETS)).strip())
    return {figure: percent(values) for figure, values in outcomes.items()}


def knowledge(name, bases, load):
    found, silent = [], []
    for base in bases:
        search = load(base["documents"])
        found += [query["wanted"] in search(query["text"], 3) for query in base["queries"]]
        silent += [not search(message, 3) for message in base["off_topic"]]
    return {"in top 3": percent(found), "silent": percent(silent)}


def rules(name, rows, load):
    (row,) = rows
    converse, hits, counts = load(row["rules"]), [], []
    for number, dialogue in enumerate(row["dialogues"]):
        for reply, sent in converse(str(number), dialogue):
            in_view = [rule["id"] for rule in row["rules"] if rule["text"].strip() in sent]
            counts.append(len(in_view))
            if "wanted" in reply:
                hits.append(reply["wanted"] in in_view)
    return {"rule in view": percent(hits), "rules sent": fmean(counts)}


def tools(name, rows, load):
    (catalogue,) = rows
    search = load(catalogue["tools"])
    found = [(query["wanted"], search(query["text"], 10)) for query in catalogue["queries"]]
    return {
        f"in top {depth}": percent(fmean(tool in names[:depth] for tool in wanted) for wanted, names in found)
        for depth in (5, 10)
    }


def facts(name, cases, learn):
    def judged(case):
        """Whether all that should be known is, and whether anything is that should not be."""
        known = "\n".join(learn(case["said"])).casefold()
        is_wrong = known if case.get("nothing") else any(text.casefold() in known for text in case.get("absent", ()))
        return all(text.casefold() in known for text in case.get("current", ())), bool(is_wrong)

    found = list(map(judged, cases))
    return {
        "passed": percent(is_whole and not is_wrong for is_whole, is_wrong in found),
        "wrong": percent(is_wrong for _, is_wrong in found),
    }
