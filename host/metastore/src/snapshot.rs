//! Which writes had been committed at one moment.

use crate::client::{Client, request, response};
use crate::error::{CallError, Error, Result};
use crate::{table::Table, thrift::Struct};

// TxnState.
const COMMITTED: i32 = 1;
const ABORTED: i32 = 2;

/// The state of all transaction ids, or of one table's write ids.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct IdList {
    /// The highest id that had been given out.
    pub high_watermark: i64,
    /// The ids still at work, ascending and none above the watermark.
    pub open: Vec<i64>,
    /// The ids rolled back, likewise.
    pub aborted: Vec<i64>,
}

impl IdList {
    /// Whether what `id` wrote counts.
    pub fn is_committed(&self, id: i64) -> bool {
        id <= self.high_watermark && self.open.binary_search(&id).is_err() && self.aborted.binary_search(&id).is_err()
    }

    /// From the uncommitted ids, each with whether it is aborted.
    fn new(high_watermark: i64, mut ids: Vec<(i64, bool)>) -> Self {
        ids.retain(|&(id, _)| id <= high_watermark);
        ids.sort_unstable();
        let those = |aborted| ids.iter().filter(|id| id.1 == aborted).map(|id| id.0).collect();
        Self { high_watermark, open: those(false), aborted: those(true) }
    }

    /// `aborted_bits` is a Java `BitSet` over the positions in `ids`: lowest bit first, trailing zeros left off.
    fn from_bits(high_watermark: i64, ids: Vec<i64>, aborted_bits: &[u8]) -> Self {
        let is_aborted = |at: usize| aborted_bits.get(at / 8).is_some_and(|byte| byte >> (at % 8) & 1 == 1);
        Self::new(high_watermark, ids.into_iter().enumerate().map(|(at, id)| (id, is_aborted(at))).collect())
    }

    /// As Hive's `ValidReadTxnList` writes itself.
    fn to_hive(&self) -> String {
        let join = |ids: &[i64]| ids.iter().map(i64::to_string).collect::<Vec<_>>().join(",");
        let lowest_open = self.open.first().unwrap_or(&i64::MAX);
        format!("{}:{lowest_open}:{}:{}", self.high_watermark, join(&self.open), join(&self.aborted))
    }
}

/// What a reader of one transactional table may see.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Snapshot {
    /// The transactions, by which a compactor's `_vN` folder is checked.
    pub transactions: IdList,
    /// The table's write ids in Hive 3 and 4. Hive 1 and 2 have none, and number writes by their transactions.
    pub write_ids: Option<IdList>,
}

impl Snapshot {
    /// The list by which the numbers in folder names and events are checked.
    pub fn writes(&self) -> &IdList {
        self.write_ids.as_ref().unwrap_or(&self.transactions)
    }
}

impl Client {
    /// The snapshot of this moment. Nothing keeps its files from the cleaner: to read them, take a
    /// [`ReadLease`](crate::ReadLease) instead.
    pub fn snapshot(&mut self, table: &Table) -> Result<Snapshot> {
        let transactions = self.transactions()?;
        let name = table.full_name();
        let Some(result) = self.valid_write_ids(vec![&name], &transactions)? else {
            return Ok(Snapshot { transactions, write_ids: None });
        };
        let [ids] = response(&result)?.get::<Vec<&Struct>>(1, "tblValidWriteIds")?[..] else {
            return Err(Error::Malformed(format!("it does not have one list of write ids for `{name}`")));
        };
        let (high_watermark, invalid) = (ids.get(2, "writeIdHighWaterMark")?, ids.get(3, "invalidWriteIds")?);
        let write_ids = IdList::from_bits(high_watermark, invalid, ids.get(5, "abortedBits")?);
        Ok(Snapshot { transactions, write_ids: Some(write_ids) })
    }

    /// Whether this is Hive 3 or later. Vendors' version numbers would not tell.
    pub(crate) fn has_write_ids(&mut self) -> Result<bool> {
        Ok(self.valid_write_ids(Vec::new(), &IdList::default())?.is_some())
    }

    fn valid_write_ids(&mut self, tables: Vec<&str>, transactions: &IdList) -> Result<Option<Struct>> {
        let arguments = request(Struct::new().with(1, tables).with(2, &*transactions.to_hive()));
        match self.call("get_valid_write_ids", arguments) {
            Err(CallError::UnknownCall(_)) => Ok(None),
            result => Ok(Some(result?)),
        }
    }

    fn transactions(&mut self) -> Result<IdList> {
        let result = self.call("get_open_txns", Struct::new())?;
        let list = response(&result)?;
        match list.optional(4, "abortedBits")? {
            Some(bits) => Ok(IdList::from_bits(list.get(1, "txn_high_water_mark")?, list.get(2, "open_txns")?, bits)),
            None => self.transactions_in_detail(),
        }
    }

    /// Before Hive 3, only this longer answer tells open from aborted.
    fn transactions_in_detail(&mut self) -> Result<IdList> {
        let result = self.call("get_open_txns_info", Struct::new())?;
        let list = response(&result)?;
        let mut ids = Vec::new();
        for transaction in list.get::<Vec<&Struct>>(2, "open_txns")? {
            let state: i32 = transaction.get(2, "state")?;
            if state != COMMITTED {
                ids.push((transaction.get(1, "id")?, state == ABORTED));
            }
        }
        Ok(IdList::new(list.get(1, "txn_high_water_mark")?, ids))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn aborted_bits_go_by_position() {
        let list = IdList::from_bits(30, (11..=28).chain([31]).collect(), &[0b1000_0001, 0b10]);
        assert_eq!(list.aborted, [11, 18, 20]);
        assert_eq!(list.open, [12, 13, 14, 15, 16, 17, 19, 21, 22, 23, 24, 25, 26, 27, 28]);
        let committed: Vec<_> = (9..33).filter(|&id| list.is_committed(id)).collect();
        assert_eq!(committed, [9, 10, 29, 30]);
    }

    #[test]
    fn lists_are_written_as_hive_writes_them() {
        assert_eq!(IdList::new(7, vec![]).to_hive(), "7:9223372036854775807::");
        assert_eq!(IdList::new(9, vec![(8, false), (2, true), (5, false)]).to_hive(), "9:5:5,8:2");
    }
}
