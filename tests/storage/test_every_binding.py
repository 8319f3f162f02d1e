"""Runs on S3 and on Iceberg those tests of a folder that do not look into it."""

import importlib
import re

import pytest

from cases.test_cases import load_cases
from cases.test_cases import test_case as run_case
from storage.test_partitions import ODD_TEXT
from support import contract, rule
from support.bindings import OnIceberg, OnIcebergInS3, OnS3, WithDeletes

pytestmark = pytest.mark.slow

SHARED = {
    "engine.write.test_write": """
        refuse_writes_nothing_and_keeps_the_registration one_late_bad_row_keeps_the_old_data
        a_report_rule_refuses_nothing warn_writes_every_row_and_reads_leave_some_out
        exclude_hands_the_breaking_rows_back
        nothing_is_written_if_the_rows_set_aside_cannot_be_saved a_write_of_no_rows_empties_the_table
        an_append_is_judged_on_its_own_rows an_append_by_file_keeps_the_stored_types columns_are_matched_by_name
        a_contract_that_does_not_compile_writes_nothing""",
    "engine.write.test_merge": """
        it_replaces_and_adds_and_leaves_other_files_alone a_key_of_several_columns_matches_only_whole
        every_stored_row_with_the_key_goes_also_a_hidden_one the_violation_modes a_bad_key_writes_nothing
        no_rows_change_nothing_and_an_empty_table_takes_all partitions keys_of_other_types""",
    "engine.maintenance.test_erasure": """
        it_removes_hidden_rows_by_a_hidden_column_and_rewrites_only_their_file a_dry_run_counts_and_changes_nothing
        only_rows_for_which_it_is_true_go deleting_the_rows_that_broke_a_guarantee_mends_the_table""",
    "engine.maintenance.test_compact": """
        small_files_are_merged_and_clustered_once with_no_admit_rule_rows_keep_their_order
        a_parent_is_clustered_for_its_children
        partitions_stay_apart_and_need_no_sorting""",
    "engine.catalog.test_schema_change": """
        a_write_may_bring_the_new_version a_type_may_widen any_other_change_of_type_is_refused
        a_rule_that_old_rows_break_for_want_of_a_column_is_refused_and_any_other_is_noted
        a_column_that_a_version_leaves_out_stays_in_the_files children_are_recompiled_with_their_parent
        unregister_keeps_the_data_and_forgets_the_audiences a_write_that_keeps_rows_does_not_lose_a_column_unawares""",
    "engine.test_warehouse_types": "every_type_comes_back_as_it_was_written masks_reach_fields_and_elements",
    "engine.policy.test_lookups": "each_caller_gets_what_the_table_lists a_guarantee_sees_the_previous_row_count",
    "storage.test_partitions": """
        odd_text_stays_in_its_folder_and_comes_back keys_keep_their_type rules_on_a_key_prune_files""",
    "storage.test_concurrency": """
        appends_all_land_and_each_is_seen_whole first_writes_race_to_make_the_workspace
        two_contracts_append_to_one_binding""",
}
BEYOND_ICEBERG = ("uint64", "duration", "float64-2-2.5", "decimal(12,2)", "decimal(12,3)")
FIXTURES = {
    "engine.write.test_merge": "items",
    "engine.maintenance.test_erasure": "people",
    "engine.catalog.test_schema_change": "family",
}

for module, names in SHARED.items():
    globals().update(
        {f"test_{name}": getattr(importlib.import_module(module), f"test_{name}") for name in names.split()}
    )
for module, name in FIXTURES.items():
    globals()[name] = getattr(importlib.import_module(module), name)


def workspace(kind, request, folder):
    if kind is OnIceberg:
        return kind(folder)
    return kind(folder, request.getfixturevalue("minio"), request.getfixturevalue("bucket"))


@pytest.fixture(params=[OnS3, OnIceberg])
def ws(request, tmp_path, monkeypatch):
    if request.param is OnIceberg:
        if any(part in request.node.name for part in BEYOND_ICEBERG):
            pytest.skip("Iceberg has no such type, or no such change of type")
        monkeypatch.setattr("storage.test_partitions.ODD_TEXT", [text for text in ODD_TEXT if text != "nul\0byte"])
    return workspace(request.param, request, tmp_path)


CASES = [case for case in load_cases() if case.id.startswith(("rules:", "guarantees:", "inheritance:"))]
CASES = [case for case in CASES if case.values[0].keys() & {"queries", "verdict"}]


@pytest.mark.parametrize("case", CASES)
def test_case(ws, case):
    run_case(ws, case)


# Only a binding under `data/` is moved to Iceberg.
@pytest.mark.parametrize("case", [case for case in CASES if not re.search('store/|d/"', str(case.values[0]))])
def test_case_on_a_table_with_deletes(tmp_path, case):
    # The first query validates the other tool's change, and so gives the verdict's words for a refusal.
    if "never decided" in case["name"]:
        case = case | {"queries": [{"refused": "`t` is not servable: unique"}]}
    run_case(WithDeletes(tmp_path), case)


@pytest.mark.parametrize("kind", [OnS3, OnIceberg, OnIcebergInS3])
@pytest.mark.parametrize("partitioned_by", [[], ["team"]])
def test_after_delete_and_vacuum_no_file_holds_the_value(request, tmp_path, kind, partitioned_by):
    ws = workspace(kind, request, tmp_path)
    known = rule("known", "guarantee", "dataset.email.max != ''", on_fail="annotate")
    binding = {"parquet": "data/t/", "partitioned_by": partitioned_by}
    document = contract({"id": "int64", "team": "utf8", "email": "utf8"}, known, binding=binding)
    ws.write(document, ws.csv("id,team,email\n1,a,zoe@gone.org\n2,a,bo@x.org\n3,b,cy@x.org\n"))
    ws.write("t", ws.csv("id,team,email\n4,b,zoe@gone.org\n"), "--append")
    ws.validate()
    ws.run("delete", "t", "--where", "row.email == 'zoe@gone.org'")
    assert ws.holds("zoe@gone.org")

    report = ws.run("vacuum", "t", "--older-than", "0", "--json").json
    assert (report["files_in_use"], report.get("notes")) == (0, None)
    assert ws.holds("zoe@gone.org") == []
    assert ws.column("SELECT id FROM t ORDER BY id") == [2, 3]
    assert "stray_files" not in ws.validate()
    ws.write("t", ws.csv("id,team,email\n5,b,di@x.org\n"), "--append")
    assert ws.column("SELECT id FROM t ORDER BY id") == [2, 3, 5]
