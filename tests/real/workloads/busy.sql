pragma threads = 3;
pragma cache_size = 100;
create table numbers as
  with recursive counter(i) as (select 1 union all select i + 1 from counter where i < 300000)
  select i, hex(i * 7919 % 10007) as key from counter;
create index by_key on numbers(key);
select count(distinct key), sum(i) from numbers;
select 'done';
