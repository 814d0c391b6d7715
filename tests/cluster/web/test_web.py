"""berth web, and users' text wherever Berth shows it."""

import csv
import io
import json
import re

import pytest
from harness import CONF, NOBODY, needs_root, wait_for
from machines import NEAR_PAIRS, NODE_PAIRS, conf, gres_lines, in_pairs
from standins import site_conf
from terminal import Screen
from web import Web, needs_chromium, needs_promtool

# Each name, and how it is shown.
NAMES = {"<script>alert(1)</script>": "<script>alert(1)</script>", "=1+1": "=1+1", '"><img src=x>\\': '"><img src=x>\\',
         "a\x1b[2Jb\x07": "a?[2Jb?", "one\nberth_up 7": "one?berth_up 7"}


@pytest.fixture
def paired(site):
    return site.up(conf(f"NodeName=p {NODE_PAIRS}"), gres_lines(NEAR_PAIRS, in_pairs))


@needs_promtool
def test_metrics_cover_jobs_nodes_gpus_waits_and_the_scheduler(cluster):
    cluster.stay("-J", "train", "-N2", "--gpus=3")
    cluster.submit("--gpus=2")
    web = Web(cluster)
    web.check_metrics()
    seen = web.metrics()
    assert seen.items() >= {
        "berth_up": 1, 'berth_jobs{partition="main",state="RUNNING"}': 1,
        'berth_job_gpus{partition="main",state="PENDING"}': 2,
        'berth_jobs_waiting{partition="main",reason="Resources"}': 1, 'berth_node_state{node="n1",state="mixed"}': 1,
        'berth_node_memory_bytes{node="n2"}': 16000 << 20, "berth_job_wait_seconds_count": 1,
        'berth_job_wait_seconds_bucket{le="+Inf"}': 1, "berth_jobs_submitted_total": 2}.items()
    assert sum(name.startswith("berth_gpu_holder") and 'name="train"' in name for name in seen) == 3
    assert sum(name.startswith("berth_gpu_state") for name in seen) == 4
    assert seen["berth_scheduler_passes_total"] > 0 and seen["berth_scheduler_seconds_total"] > 0


@needs_promtool
def test_metrics_have_each_cards_readings(machine):
    web = Web(machine.nvidia(2, percent=50).up(site_conf("gpu:a100:2")))
    wait_for(lambda: web.metrics().get('berth_gpu_utilization_ratio{node="a",gpu="1"}'), 0.5)
    assert web.metrics()['berth_gpu_power_watts{node="a",gpu="0"}'] == 60
    web.check_metrics()


def test_it_outlasts_the_controller(cluster):
    web = Web(cluster)
    cluster.kill("controller")
    wait_for(web.metrics, {"berth_up": 0})
    assert web.ask()[0] == 503
    cluster.up()
    wait_for(lambda: web.ask()[0], 200)
    web.process.terminate()
    assert web.process.wait() == 0


def test_it_only_reads_and_only_on_loopback(cluster):
    web = Web(cluster, "--hosts=gpus.lab")
    assert web.url.startswith("http://127.0.0.1:")
    assert [web.ask(method=method)[0] for method in ("HEAD", "POST", "DELETE")] == [200, 405, 405]
    assert [web.ask(path)[0] for path in ("?node=n1", "?node=n9", "../berth.db")] == [200, 404, 404]
    assert [web.ask(headers={"Host": name})[0] for name in ("localhost:1", "gpus.lab", "other.lab")] == [200, 200, 421]
    assert "in use" in cluster.refusal("berth", "web", "--listen", web.url.split("/")[2])
    assert "HOST:PORT" in cluster.refusal("berth", "web", "--listen=99999")


@needs_root
def test_even_as_root_it_shows_only_what_anyone_may_see(site):
    site.up(CONF + "PrivateData=jobs,usage\nPartitionName=backstage Nodes=n1 Hidden=YES\n")
    for user in (0, NOBODY):
        site.submit("-J", "secret", "--gpus=1", wrap="sleep infinity", user=user)
        site.submit("-J", "secret", "-H", user=user)
    web = Web(site)
    assert sum('state="allocated"' in name for name in web.metrics()) == 2
    for text in (web.ask()[1], web.ask("?node=n1")[1], web.ask("metrics")[1]):
        assert not any(word in text for word in ("secret", "nobody", "backstage"))


@needs_chromium
def test_the_page_has_gpus_links_holders_reasons_and_plots(paired):
    paired.stay("-J", "train", "--gpus=6")
    paired.submit("-J", "eval", "--gpus=4")
    paired.run("berth", "drain", "p:7", "--reason=fan")
    page = Web(paired).browse()
    assert "1 running, 1 waiting" in next(page.find(id="summary")).text
    assert [len(list(page.find("g", **{"class": kind}))) for kind in ("held", "free", "out")] == [6, 1, 1]
    assert [path.text for path in page.find("path")] == [f"{a} to {a + 1}: 4 links" for a in (0, 2, 4, 6)]
    assert [[row[0], row[1], row[4], row[6]] for row in page.table("waiting")] == [["2", "eval", "4", "Resources"]]
    assert [[row[1], row[-1]] for row in page.table("running")] == [["train", "p"]]
    assert len(list(page.find("polyline"))) == 2
    assert not [element for element in page.find() if "src" in element.attributes or element.tag in ("script", "link")]


def test_both_plots_rise(paired):
    paired.stay("--gpus=6")
    paired.submit("--gpus=4")
    web = Web(paired)

    def heights():
        lines = re.findall(r'<polyline[^>]*points="(.*?)"', web.ask()[1])
        return [set(re.findall(r",([\d.]+)", line)) for line in lines]
    wait_for(lambda: [len(plot) > 1 for plot in heights()], [True, True])


@needs_chromium
@needs_promtool
def test_names_stay_text_in_the_page_and_the_metrics(paired):
    for name in NAMES:
        paired.stay("-J", name, "--gpus=1")
        paired.submit("-J", name, "-H")
    web = Web(paired)
    page = web.browse()
    for table in ("waiting", "running"):
        assert sorted(row[1] for row in page.table(table)) == sorted(NAMES.values())
    assert not [*page.find("script"), *page.find("img")]
    web.check_metrics()
    seen = web.metrics()
    assert seen["berth_up"] == 1
    for shown in NAMES.values():
        assert sum(f"name={json.dumps(shown)}" in name for name in seen) == 1


def test_names_stay_text_in_top(paired):
    for name in NAMES:
        paired.stay("-J", name)
    with Screen(paired, 200, 50, "berth top") as screen:
        screen.shows("5 running", *(shown[:12] for shown in NAMES.values()))


def test_names_stay_text_in_csv(paired):
    for name in NAMES:
        paired.submit("-W", "-J", name, "--gpus=1")
    rows = list(csv.reader(io.StringIO(paired.out("berth", "usage", "--by=name", "--csv"))))[1:]
    assert sorted(row[0] for row in rows) == sorted("'=1+1" if name == "=1+1" else name for name in NAMES.values())
    assert sorted(paired.history("JobName", "-X")) == sorted(NAMES.values())


@needs_root
def test_use_by_name_keeps_private_jobs_private(site):
    site.up(CONF + "PrivateData=jobs\n").submit("-W", "-J", "secret")
    assert "secret" in site.out("berth", "usage", "--by=name")
    assert "secret" not in site.out("berth", "usage", "--by=name", user=NOBODY)
