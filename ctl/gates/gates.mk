CTL_PACKAGES += jansson
$(BUILD)/gtracectl: $(BUILD)/obj/pipeline/base/glob.o
