# The timeline's page, embedded as a list of bytes. Its scripts share one scope, in this order.
TIMELINE_SCRIPTS := $(addprefix ctl/timeline/,$(addsuffix .js, \
	data units colors tracks view paint draw details totals input main))

$(BUILD)/gen/timeline_page.inc: ctl/timeline/page.html ctl/timeline/style.css $(TIMELINE_SCRIPTS)
	@mkdir -p $(@D)
	sed -e '/^<style>/r ctl/timeline/style.css' $(TIMELINE_SCRIPTS:%=-e '/^<script>/r %') $< \
		| od -An -v -tu1 | sed 's/[0-9][0-9]*/&,/g' >$@

$(BUILD)/obj/ctl/timeline/timeline.o tidy/ctl/timeline/timeline.c: $(BUILD)/gen/timeline_page.inc

.PHONY: lint-timeline
lint: lint-timeline

# Only Debian's own node knows where Debian keeps eslint's modules.
lint-timeline:
	@tests/setup.sh lint
	tsc --allowJs --checkJs --strict --noEmit --target es2020 $(TIMELINE_SCRIPTS)
	NODE_PATH=/usr/share/nodejs eslint --format unix $(TIMELINE_SCRIPTS)
