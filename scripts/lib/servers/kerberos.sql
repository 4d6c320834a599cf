CREATE TABLE people (id int, name string) CLUSTERED BY (id) INTO 1 BUCKETS STORED AS ORC TBLPROPERTIES ('transactional'='true')
INSERT INTO people VALUES (1, 'Ada'), (2, 'Bob'), (3, 'Cy')
UPDATE people SET name = 'Bea' WHERE id = 2
!abort DELETE FROM people WHERE id = 3
CREATE TABLE visits (id bigint) PARTITIONED BY (day int) STORED AS ORC
