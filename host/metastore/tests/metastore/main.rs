//! All but `wire` need `scripts/servers start DIR metastore-1.2 metastore-2.3 kerberos`, and `source DIR/env`.

/// Makes a test of each function for each version of Hive that can be run here.
macro_rules! on_each_hive {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[test]
            fn hive_1_2() {
                super::$test(&mut crate::hive::Hive::new("1_2"));
            }

            #[test]
            fn hive_2_3() {
                super::$test(&mut crate::hive::Hive::new("2_3"));
            }
        }
    )*};
}

mod catalog;
mod failover;
mod hive;
mod kerberos;
mod lease;
mod relay;
mod wire;
