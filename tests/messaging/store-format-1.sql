-- A store as a crashed process of format 1 leaves it. Every later release must open this.
BEGIN TRANSACTION;
CREATE TABLE beanlab_dead_letters (
        queue text not null,
        id text not null,
        died real not null,
        deliveries integer not null,
        error text not null,
        kind text not null,
        body blob not null);
INSERT INTO "beanlab_dead_letters" VALUES('jobs','a-0',1000000000.0,10,'KeyError: 1','bytes',X'64656164');
CREATE TABLE beanlab_messages (
        number integer primary key,
        place text not null,
        queue text not null,
        id text not null,
        available real not null,
        expires real,
        deliveries integer not null default 0,
        owner text,
        error text,
        kind text not null,
        body blob not null);
INSERT INTO "beanlab_messages" VALUES(1,'','jobs','a-1',1000000000.0,NULL,1,'a',NULL,'text',X'636C61696D6564');
INSERT INTO "beanlab_messages" VALUES(2,'','jobs','a-2',1000000000.0,NULL,0,NULL,NULL,'json',X'37');
CREATE TABLE beanlab_receipts (
        queue text not null,
        id text not null,
        number integer not null,
        received real not null,
        primary key (queue, id)) without rowid;
CREATE TABLE beanlab_store (format integer not null);
INSERT INTO "beanlab_store" VALUES(1);
CREATE INDEX beanlab_waiting
        on beanlab_messages (place, queue, available) where owner is null;
CREATE INDEX beanlab_claimed on beanlab_messages (owner) where owner is not null;
CREATE INDEX beanlab_dead on beanlab_dead_letters (queue, id);
COMMIT;
