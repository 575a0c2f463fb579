<clickhouse>
    <profiles>
        <default/>
        <reader>
            <readonly>2</readonly>
        </reader>
    </profiles>
    <quotas>
        <default/>
    </quotas>
    <users>
        <!-- Runs the query that keeps the engine alive. It cannot have a password, so it may read and change nothing. -->
        <default>
            <no_password/>
            <grants>
                <query>GRANT SYSTEM LISTEN ON *.*</query>
                <query>GRANT CREATE TEMPORARY TABLE ON *.*</query>
            </grants>
        </default>
        <writer>
            <password_sha256_hex>WRITER_HASH</password_sha256_hex>
        </writer>
        <reader>
            <password_sha256_hex>READER_HASH</password_sha256_hex>
            <profile>reader</profile>
            <grants>
                <query>GRANT SELECT, SHOW ON *.*</query>
                <query>GRANT CREATE TEMPORARY TABLE ON *.*</query>
            </grants>
        </reader>
    </users>
</clickhouse>
