// SQLite as one unit. Fills, indexes, joins, sorts and updates a database in memory.
// The argument is its size in units of 400 rows.
#include "sqlite3.c"

static const char *const script =
    "create index by_customer on orders(customer, amount);"
    "create index by_note on orders(note);"
    "create table customers(id integer primary key, name text, region int);"
    "insert into customers select distinct customer, printf('c%05d', customer), customer % 17 from orders;"
    "select region, count(*), round(sum(amount), 2), max(name) from orders"
    "  join customers on customers.id = customer group by region order by 3 desc limit 4;"
    "select count(*), total(length(replace(upper(note), 'A', 'xy'))) from orders where note like '%a_b%';"
    "select sum(place) from (select rank() over (partition by customer % 50 order by amount) place from orders);"
    "select count(*) from orders a where amount > (select avg(amount) from orders b where b.customer = a.customer);"
    "begin; update orders set amount = amount * 2, note = substr(note, 2) where id % 3 = 0;"
    "delete from orders where id % 5 = 0; commit;"
    "begin; delete from orders where id % 4 = 1; rollback;"
    "with recursive n(i) as (select 1 union all select i + 1 from n where i < (select count(*) from orders) / 4)"
    "  select sum(json_object('a', i, 'b', json_array(i, 2)) ->> '$.b[0]'), max(date(2460000 + i % 999)) from n;"
    "select id, note, amount from orders order by amount desc, id limit 3;"
    "pragma integrity_check;";

static int print_row(void *unused, int count, char **values, char **names) {
    for (int column = 0; column < count; column++)
        printf("%s%c", values[column], column + 1 < count ? '|' : '\n');
    return 0;
}

static void require(sqlite3 *db, int holds) {
    if (!holds) {
        fprintf(stderr, "%s\n", sqlite3_errmsg(db));
        exit(1);
    }
}

int main(int argc, char **argv) {
    int rows = 400 * (argc > 1 ? atoi(argv[1]) : 100);
    sqlite3 *db;
    sqlite3_stmt *insert;
    sqlite3_open(":memory:", &db);
    const char *start = "create table orders(id integer primary key, customer int, amount real, note text); begin";
    require(db, !sqlite3_exec(db, start, 0, 0, 0));
    require(db, !sqlite3_prepare_v2(db, "insert into orders values(null, ?, ?, ?)", -1, &insert, 0));
    unsigned long long state = rows;
    for (int row = 0; row < rows; row++) {
        char note[24];
        state = state * 6364136223846793005u + 1442695040888963407u;
        sqlite3_bind_int(insert, 1, (state >> 40) % (rows / 8));
        sqlite3_bind_double(insert, 2, (state >> 20) % 100000 / 100.0);
        sqlite3_bind_text(insert, 3, sqlite3_snprintf(sizeof note, note, "%llx", state), -1, SQLITE_TRANSIENT);
        require(db, sqlite3_step(insert) == SQLITE_DONE && !sqlite3_reset(insert));
    }
    sqlite3_finalize(insert);
    require(db, !sqlite3_exec(db, "commit", 0, 0, 0) && !sqlite3_exec(db, script, print_row, 0, 0));
    return sqlite3_close(db);
}
