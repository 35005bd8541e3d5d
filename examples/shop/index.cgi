#!/bin/sh
printf 'Content-Type: text/plain\r\n\r\n'
psql -Atq -c "insert into visits default values" -c "select 'Visits: ' || count(*) from visits"
