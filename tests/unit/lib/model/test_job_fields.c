/* The table of a job's fields, and the flags that records hold. */
#include "lib/model/job_fields.h"
#include "lib/model/record.h"
#include "lib/model/record_flags.h"
#include "support.h"

TEST(every_text_of_a_spec_has_a_limit_that_is_kept)
{
    SCOPED(arena, arena);
    for (size_t i = 0; i < job_spec__descriptor.n_fields; i++) {
        const ProtobufCFieldDescriptor *described = &job_spec__descriptor.fields[i];
        const struct job_field *field = job_field_named(described->name);
        if (described->type != PROTOBUF_C_TYPE_STRING) {
            assert_true(!field || !field->longest);
            continue;
        }
        assert_non_null(field);
        struct error err;
        JobSpec spec = JOB_SPEC__INIT;
        char *text = memset(ARENA_NEW(&arena, char, field->longest + 2), 'x', field->longest + 1);
        *(char **)((char *)&spec + described->offset) = text;
        assert_false(job_fields_check_sizes(&spec, &err));
        assert_int_equal(err.code, ERR_TOO_LONG);
        text[field->longest / 2] = '\0';
        assert_true(job_fields_check_sizes(&spec, &err));
    }
}

static size_t count_keys_cut_to(const char *typed)
{
    size_t count = 0;
    EACH_JOB_FIELD (field)
        for (size_t i = 0; i < JOB_FIELD_ALIASES && field->scontrol[i].name; i++)
            count += text_abbreviates(typed, field->scontrol[i].name, field->scontrol[i].shortest);
    return count;
}

TEST(each_key_of_scontrol_names_one_field_that_can_be_changed)
{
    SCOPED(arena, arena);
    EACH_JOB_FIELD (field) {
        for (size_t i = 0; i < JOB_FIELD_ALIASES && field->scontrol[i].name; i++) {
            const struct scontrol_key *key = &field->scontrol[i];
            assert_int_not_equal(field->until, UNTIL_SUBMITTED);
            for (size_t size = key->shortest; size <= strlen(key->name); size++)
                assert_int_equal(count_keys_cut_to(arena_copy(&arena, key->name, size)), 1);
        }
        if (field->changes_with)
            assert_int_equal(job_field_named(field->changes_with)->until, field->until);
    }
}

TEST(flags_that_were_stored_as_text_become_bits)
{
    SCOPED(arena, arena);
    JobSpec *spec = record_new(&job_spec__descriptor);
    record_set_text(&spec->mail_type_text, "time_limit_50,ALL");
    record_set_text(&spec->gres_flags_text, "Enforce-Binding");
    for (int times = 0; times < 2; times++) {
        spec_upgrade_flags(spec, false);
        assert_string_equal(flags_text(&arena, &mail_type_words, spec->mail_type),
                            "INVALID_DEPEND,BEGIN,END,FAIL,REQUEUE,STAGE_OUT,TIME_LIMIT_50");
        assert_int_equal(spec->gres_flags, GRES_ENFORCE_BINDING);
        assert_string_equal(spec->mail_type_text, "");
    }
    record_free(spec);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(every_text_of_a_spec_has_a_limit_that_is_kept),
        CASE(each_key_of_scontrol_names_one_field_that_can_be_changed),
        CASE(flags_that_were_stored_as_text_become_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
