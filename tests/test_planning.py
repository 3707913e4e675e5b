"""`offers` and `plan`, and how `run` follows a plan."""

import csv
import io

import pytest

from testbed.host import nvidia_smi_script
from testbed.muster import REPOSITORY

LLAMA = {"name": "llama-3-8b", "seq_len": 8192, "global_batch": 256, "tokens": "2B"}
PRINT_LAYOUT = "env | grep -E '^MUSTER_(DP|ZERO|MICRO|GRAD|GLOBAL|GPUS)'"


def plan(muster, status=0, **fields):
    return muster("plan", muster.write_job(run="train", **fields), "--json", status=status).json()


def give_gpus(muster, count, name="NVIDIA A100-SXM4-80GB", mib=81920):
    muster.add_program("nvidia-smi", nvidia_smi_script("local", count, name, mib))


def variables(output):
    return dict(line.split("MUSTER_")[1].split("=") for line in output.splitlines())


def test_offers_are_filtered_sorted_and_dated(muster):
    listed = muster.json("offers", "--gpus", "NVIDIA_H100_80GB:8", "--where", "aws,gcp")
    prices = [offer["usd_per_hour"] for offer in listed["offers"]]
    with (REPOSITORY / "data/offers.csv").open() as file:
        rows = [r for r in csv.DictReader(file) if (r["gpu"], r["gpu_count"]) == ("H100", "8")]
    assert prices[0] == min(float(r["price_usd_hour"] or "inf") for r in rows)
    known = [price for price in prices if price is not None]
    assert prices[: len(known)] == sorted(known)
    text = muster("offers", "--spot", "--where", "sagemaker", "--top", "3").stdout
    for said in ("List prices of 2026-", "~ is an estimated spot price", "surcharge"):
        assert said in text
    cheap = muster("offers", "--gpus", "b200", "--max-price", "1000", "--csv").stdout
    assert all(row["usd_per_hour"] for row in csv.DictReader(io.StringIO(cheap)))


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["offers", "--gpus", "K80"], "L4"),
        (["offers", "--where", "aws/us-east1"], "did you mean `us-east-1`?"),
        (["offers", "--sort", "colour"], "gpu-price"),
        (["plan", "--gpus", "nvidia-tesla-p100", "--where", "gcp"], "L4"),
        (["plan", "--instance-type", "p5.48xlarg", "--where", "aws"], "p5.48xlarge"),
        (["plan"], "no job is given"),
    ],
)
def test_mistakes_are_named(muster, arguments, said):
    assert said in muster(*arguments, status=2).stderr


def test_a_plan_is_ranked_by_cost_and_adds_up(muster):
    planned = plan(muster, where="any", model=LLAMA)
    costs = [each["usd"] for each in planned["candidates"] if "usd" in each]
    assert costs == sorted(costs)
    best = planned["candidates"][0]
    assert best["usd"] == pytest.approx(best["usd_per_hour"] * best["hours"], rel=1e-4)
    assert best["usd_range"][0] < best["usd"] < best["usd_range"][1]
    assert sum(best["memory"].values()) == pytest.approx(best["memory_gib"], abs=0.05)
    assert planned["frontier"][-1]["hours"] < best["hours"] / 4
    assert any("does not fit" in each["reason"] for each in planned["rejected"])
    assert list(muster.home.iterdir()) == []

    text = muster("plan", "job.yaml").stdout
    for said in (best["instance_type"], "activations", "Cheapest to fastest", "Rejected"):
        assert said in text


def test_an_estimate_or_a_missing_price_never_wins_quietly(muster):
    planned = plan(muster, where="aws", gpus="A100:8", spot=True)
    assert planned["candidates"][0]["price_is_estimated"]
    assert "estimate" in planned["warnings"][0]
    prices = [
        each["usd_per_hour"] for each in plan(muster, where="any", gpus="B200:8")["candidates"]
    ]
    assert prices[0] > 0
    assert prices[-1] is None


def test_a_plan_says_if_its_best_offer_cannot_be_run(muster):
    job = {"where": "gce", "gpus": ["H200:8", "H100:8"]}
    (warning,) = plan(muster, **job)["warnings"]
    assert "a3-ultragpu-8g is not sold on demand" in warning
    assert plan(muster, **job, gce={"flex_start": True})["warnings"] == []


def test_a_job_that_fits_nowhere_is_told_why(muster):
    planned = plan(muster, status=2, where="any", gpus="T4:1", model="llama-3-70b")
    assert planned["candidates"] == []
    assert all("does not fit" in each["reason"] for each in planned["rejected"])


def test_a_plan_looks_beyond_this_machine(muster):
    assert "for the clouds" in plan(muster, gpus="H100:8")["warnings"][0]


def test_own_prices_and_tables_change_the_ranking(muster):
    muster.write_config({"prices": [{"where": "azure", "discount": "90%"}]})
    assert plan(muster, where="any", gpus="H100:8")["candidates"][0]["target"] == "azure-vm"
    muster.write_config({})
    muster.write(
        "data/offers.csv",
        """
        cloud;instance_type;region;zone;vcpus;memory_gib;gpu;gpu_count;price_usd_hour;spot_price_usd_hour
        gcp;new-8g;moon;;96;1000;H100;8;12,5;
        """,
    )
    muster.env["MUSTER_DATA_DIR"] = str(muster.cwd / "data")
    assert plan(muster, where="gce", gpus="H100:8")["candidates"][0]["usd_per_hour"] == 12.5


def test_run_picks_gpus_and_hands_over_the_layout(muster):
    give_gpus(muster, 4)
    layout = plan(muster, model=LLAMA)["candidates"][0]["layout"]
    given = variables(muster.run_job(run=PRINT_LAYOUT, model=LLAMA).stdout)
    assert (given["GPUS_PER_NODE"], given["DP"]) == ("4", "4")
    assert int(given["ZERO_STAGE"]) == layout["zero_stage"]
    assert 4 * int(given["MICRO_BATCH"]) * int(given["GRAD_ACCUM"]) == 256
    assert muster.latest()["layout"] == layout


def test_run_refuses_what_cannot_fit_unless_forced(muster):
    give_gpus(muster, 1, "Tesla T4", 15360)
    muster.write_job(run="echo tried", model="llama-3-70b")
    for command in ("check", "run"):
        assert "does not fit" in muster(command, "job.yaml", status=2).stderr
    assert muster.json("ps", "--all") == []
    assert "tried" in muster("run", "job.yaml", "--force").stdout


def test_a_measured_speed_replaces_the_prediction(muster):
    give_gpus(muster, 1)
    steps = "for i in 1 2 3 4 5 6; do echo step $i loss 1; sleep 0.2; done"
    muster.write_job(run=steps, model={"name": "gpt2", "global_batch": 8, "steps": 36000})
    assert muster.json("plan", "job.yaml")["candidates"][0]["basis"] != "measured"
    muster("run", "job.yaml")
    best = muster.json("plan", "job.yaml")["candidates"][0]
    assert best["basis"] == "measured"
    assert best["hours"] == pytest.approx(10 * muster.latest()["step_seconds"], rel=1e-3)
    assert muster.latest()["step_seconds"] > 0.1


def test_run_goes_where_finishing_is_cheapest(ssh_muster, bed, hosts):
    hosts[0].fake_gpus(8)
    hosts[1].fake_gpus(8, "NVIDIA H100 80GB HBM3", 81559)
    config = bed.muster_config(old=["n1"], new=["n2"])
    config["ssh"]["pools"]["old"]["usd_per_hour"] = 20
    config["ssh"]["pools"]["new"]["usd_per_hour"] = 24
    ssh_muster.write_config(config)
    ssh_muster("run", "-y", "--where", "ssh/new,ssh/old", "--", "true")
    assert ssh_muster.latest()["where"] == "ssh/old"
    ssh_muster(
        "run", "-y", ssh_muster.write_job(where=["ssh/old", "ssh/new"], model=LLAMA, run="true")
    )
    assert ssh_muster.latest()["where"] == "ssh/new"
