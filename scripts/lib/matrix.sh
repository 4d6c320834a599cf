# shellcheck shell=bash disable=SC2034
# The tests under `mysql::` that scripts/test runs again by default: those in which a server or a profile
# of grants differs. Each entry is the start of a name.

# MySQL 5.7 and MariaDB have other types, collations, messages, catalogs, locks and TLS.
BY_SERVER=(
  connecting::{tls_,the_jobs_session,a_limit,outages::a_server_that_comes_up}
  modes::{basics,creating,overwriting,unchanged::every_unchanged}
  modes::mirroring::{any_key,a_key,a_row_with,only_what_differs}
  modes::ordering::{rows_that_meet,a_trigger,a_mirror}
  reading::{types,snapshots::{money,an_open,a_stored,check},keys::{any_type,zero_dates}}
  recovery::{faults::a_{commit,connection,deadlock,killed},leases::{a_dead,every_},resuming::a_table_without}
  values::bad_rows::{a_duplicate,a_value_that_does_not,what_only}
  values::conversions::{a_fraction,text_meets}
  values::mapping::odd_names
  values::types::{a_,mysqls_own,only_timestamp,text_stays}
  through_jsonl
)

# With only SELECT, INSERT, UPDATE and DELETE there is no temporary, staging or progress table, and no table lock.
BY_GRANTS=(
  connecting::proxies::{a_snapshot,look_alikes}
  modes::{basics::{each_mode,of_repeated,the_fastest,an_upsert},creating,overwriting,mirroring::only_what_differs}
  reading::snapshots::{check,money,a_stored}
  recovery::{{faults,unfinished_runs}::with_no_progress,resuming::progress_goes}
  shards::each_mode
  verifying::a_table_larger
  workers::shares_add_up
)

# With no LOAD DATA, values are encoded, and bad rows traced, for INSERT.
BY_LOCAL_INFILE=(
  modes::{basics::{each_mode,of_repeated,the_fastest,ignore_counts},ordering::rows_that_meet}
  values::{bad_rows::{a_duplicate,round,what_only},conversions::text_meets,types}
)
