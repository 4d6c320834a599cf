//! Proxies and look-alikes between rowferry and MySQL.
