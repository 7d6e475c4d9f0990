"""Looks up orders in SQLite by a column that has no index."""

import sqlite3


def load(database):
    database.execute("create table orders (customer, amount)")
    database.executemany("insert into orders values (?, ?)", ((i % 1000, i) for i in range(20000)))


def total_of(database, customer):
    query = "select sum(amount) from orders where customer = ?"
    return database.execute(query, (customer,)).fetchone()[0]


def main():
    database = sqlite3.connect(":memory:")
    load(database)
    for customer in range(500):
        total_of(database, customer)


main()
